"""What every service stands on: money, time, storage, queues and outbound HTTP."""
