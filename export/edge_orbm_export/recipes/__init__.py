"""One module for each kind of model, with a function `recipe(model)`."""
