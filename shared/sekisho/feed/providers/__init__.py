"""The AI platforms: how each is asked, and what its reply means."""
