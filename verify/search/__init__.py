"""The search for the model that comes closest to breaking a bound."""
