"""Each module has a `router`. A page reads a form, calls a service and names a template."""
