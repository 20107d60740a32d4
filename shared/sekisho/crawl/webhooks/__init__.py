"""`crawl.billed` webhooks: a publisher's endpoint, its outbox, and the worker that empties it."""
