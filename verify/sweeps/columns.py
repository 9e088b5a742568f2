"""The columns of a sweep's table, and how a cell is named."""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 4
EXACT_CRITIC = "exact"
# Named here since `contrastive` would import torch.
CRITICS = (EXACT_CRITIC, "mixture", "towers", "pair")
LOSSES = ("logistic", "spectral", "infonce")
# Each parameter of a critic's grid has a column with this prefix, after all the others.
PARAMETER = "param_"

# Together with the seed, these tell one cell from another.
AXES = (
    "claim", "problem", "family", "label", "dial", "n_topics", "vocab_size", "asked_lengths", "asked_alpha", "eps",
    "critic", "critic_settings", "loss", "n_train", "n_landmarks",
)  # fmt: skip
SYMBOLS = {
    "eps": "ε", "n_landmarks": "M", "n_topics": "K", "vocab_size": "V", "asked_alpha": "asked α",
    "asked_lengths": "lengths", "critic_settings": "settings",
}  # fmt: skip
OF_THE_PROBLEM = (
    "label_variance",
    "eps_x",
    "eps_z",
    "surrogate_risk",
    "landmark_variance",
    "bayes_cross_entropy",
)
OF_THE_DRAWS = ("plug_in_risk", "plug_in_excess", "best_linear_risk")
_ESTIMATES = (*OF_THE_PROBLEM, "bag_of_words_risk", "excess_cross_entropy", *OF_THE_DRAWS)
_LEADING = ("claim", "family", "eps", "n_landmarks", "seed", "verdict")
_SINCE_FORMAT_3 = ("problem", "critic_settings")
COLUMNS_OF_FORMAT_2 = (
    *_LEADING,
    *(axis for axis in AXES if axis not in _LEADING + _SINCE_FORMAT_3),
    *(name + suffix for name in _ESTIMATES for suffix in ("", "_stderr")),
    "best_linear_risk_low", "best_linear_risk_high", "bound", "best_linear_risk_samples", "plug_in_excess_samples",
    "part", "left", "left_low", "left_high", "right", "exact", "note", "more_samples", "false_alarm", "n_draws",
    "alpha", "separation", "x_length", "z_length", "odds_bound",
    "error", "cell_seed", "code", "versions", "format_version",
)  # fmt: skip
_SINCE_FORMAT_4 = (
    "learned_surrogate_risk", "learned_surrogate_risk_stderr", "learned_landmark_variance",
    "learned_landmark_variance_stderr", "clipped_at",
)  # fmt: skip
COLUMNS = (*COLUMNS_OF_FORMAT_2, *_SINCE_FORMAT_3, *_SINCE_FORMAT_4)
# What a user may have written.
FREE_TEXT = ("claim", "part", "note", "error", "problem", "critic", "critic_settings", "loss")
_SELF_EVIDENT = ("claim", "problem", "family", "critic_settings")


def shown(value: Any) -> str:
    """An axis's value, or nothing where the axis does not apply."""
    if value is None or value != value:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def setting_name(row: Mapping[str, Any], axes: list[str]) -> str:
    """
    >>> setting_name({"family": "lda", "eps": 0.1, "loss": None}, ["family", "eps", "loss"])
    'lda ε=0.1'
    """
    values = {axis: text for axis in axes if (text := shown(row[axis]))}
    return " ".join(
        text if axis in _SELF_EVIDENT else f"{SYMBOLS.get(axis, axis)}={text}" for axis, text in values.items()
    )
