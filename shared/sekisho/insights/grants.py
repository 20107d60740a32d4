"""Tenants, their secret URLs, and what each may see."""
