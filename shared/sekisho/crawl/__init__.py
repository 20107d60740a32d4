"""The pay-per-crawl gateway."""
