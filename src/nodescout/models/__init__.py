"""Networks, losses and the saved-model format."""
