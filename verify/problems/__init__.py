"""What claims are checked on: toy problems, imperfect critics and model files."""
