"""An inequality as one object, from which its check, its false twin, its search and its catalogue row come."""
