"""Meta and Google, asked on behalf of nobody in particular. Nothing here knows of tenants."""
