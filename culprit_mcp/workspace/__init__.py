"""The project that an operation works on."""
