"""CloudFront's part in the sandbox: the template's own function and cache policy, on loopback."""
