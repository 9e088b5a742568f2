"""Topic models, their topics and their documents."""
