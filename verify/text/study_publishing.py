"""Running a study, and writing its tables and figures."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import config_context

from verify.output import style
from verify.output.files import folder_lock, keep_earlier, replacing, write_bytes, write_table
from verify.text import study_tables
from verify.text.study import Study, all_versions
from verify.text.study_drawing import DRAWINGS

FORMAT_VERSION = 1


def measure(study: Study, methods: list[str], curves: bool) -> dict[str, pd.DataFrame]:
    with config_context(transform_output="default"):  # features are matrices, even if the caller has asked for frames
        found = {
            "study_labels": pd.concat([study_tables.by_labels(study, method) for method in methods], ignore_index=True)
        }
        if curves and "landmark" in methods:
            found["study_landmarks"] = study_tables.by_landmarks(study)
            found["study_loss"] = study_tables.by_loss(study)
            found["study_map"] = study_tables.picture(study)
    return found


def publish(study: Study, found: dict[str, pd.DataFrame], folder: Path, about: dict[str, Any]) -> None:
    """Different results that are already in the folder move to earlier-N."""
    split = study.split
    sizes = {"n_train": len(split.train), "n_test": len(split.test)}
    record: dict[str, Any] = {"format_version": FORMAT_VERSION, **about, **sizes, "vocabulary": len(split.vocabulary)}
    record |= {"classes": split.classes, "seed": study.seed, "device": str(study.device), "versions": all_versions()}
    others = ["study.json", *(f"{name}.{kind}" for name in DRAWINGS for kind in ("csv", "png", "pdf"))]
    with folder_lock(folder):
        with replacing(folder / "results.csv") as partial:
            write_table(found["study_labels"].assign(**sizes), partial)
            keep_earlier(folder / "results.csv", partial, others)
        write_bytes(folder / "study.json", (json.dumps(record, indent=1) + "\n").encode())
        for name, table in found.items():
            write_table(table.assign(**sizes), folder / f"{name}.csv")
            style.save(DRAWINGS[name](table.assign(**sizes)), folder / name)
