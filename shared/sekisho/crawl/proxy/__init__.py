"""The request path: from API Gateway's event to the origin and back, and the charge for it."""
