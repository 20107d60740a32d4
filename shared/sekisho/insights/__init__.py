"""Raw Instagram, Meta Ads and GA4 values over MCP."""
