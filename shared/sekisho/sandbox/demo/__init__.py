"""`sekisho demo`: one scene per service, on a sandbox with samples."""
