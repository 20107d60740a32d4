"""The real template on a local emulator, with sample services around it."""
