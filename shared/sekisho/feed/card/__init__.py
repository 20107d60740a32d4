"""The answer card: a picture of an answer. Only the card function may import `drawing`."""
