"""What claims are checked on: problems, critics and model files."""

from verify.problems.subjects import Inapplicable, Subject, model_of, require_signal, table_for, table_of, topic_problem
