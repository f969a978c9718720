"""The HTTP layer that all apps share: middleware, error responses, the admin site and the health check."""
