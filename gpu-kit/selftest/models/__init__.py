"""The models that the steps serve, and the scripts that write them."""
