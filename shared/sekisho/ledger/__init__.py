"""The books. Only this package writes money."""
