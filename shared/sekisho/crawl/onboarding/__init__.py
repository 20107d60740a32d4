"""How publishers and AI companies get an account, and what they can change in it."""
