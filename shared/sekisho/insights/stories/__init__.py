"""Stories, saved before they vanish, and the record of each attempt to save them."""
