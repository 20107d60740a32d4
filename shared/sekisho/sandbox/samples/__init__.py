"""Sample services. They stand in for partners and vendors, and are as strict as those are."""
