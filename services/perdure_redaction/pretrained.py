"""Real models, through `transformers`. Nothing here is imported until one is loaded.

Only configuration, vocabulary and safetensors are fetched, and no code of a model's is ever run.
"""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perdure_contracts import limits
from perdure_contracts.models_api import Name
from perdure_redaction.injection import Classifier
from perdure_redaction.runner import CannotLoad
from perdure_redaction.tagging import KINDS, Tagger, kind_of

_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
_SPARE_TOKENS = 32
"""For the special ones, and since a window cut inside a word may come to a few more."""

# transformers imports its parts on first use, which two threads cannot do at once.
_one_at_a_time = threading.Lock()


class _Pretrained:
    def __init__(self, source: str, head: str, variable: str, threads: int) -> None:
        with _one_at_a_time:
            self._torch, transformers = _libraries()
            self._torch.set_num_threads(threads)
            try:
                self._tokenizer, self._model = _open(transformers, head, _folder_of(source))
            except (OSError, ValueError) as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise CannotLoad(
                    f"{cause}. Set {variable} to the name of a model on the Hugging Face hub, or "
                    "to the absolute path of a folder with one in safetensors."
                ) from error
        config = self._model.config
        self.labels: list[str] = [config.id2label[n] for n in range(config.num_labels)]
        most = min(
            self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512)
        )
        self.room: int = min(limits.WINDOW_TOKENS, most - _SPARE_TOKENS)

    def token_starts(self, text: str) -> list[int]:
        found = self._encode(text, add_special_tokens=False, return_offsets_mapping=True)
        return [start for start, _ in found["offset_mapping"]]

    def _encode(self, text: str | list[str], **options: object) -> Any:
        # A text that spells out `[SEP]` must not be able to end itself early.
        return self._tokenizer(text, split_special_tokens=True, verbose=False, **options)

    def _run(self, texts: list[str]) -> tuple[Any, Any]:
        encoded = self._encode(texts, padding=True, truncation=True, return_tensors="pt")
        with self._torch.inference_mode():
            return encoded, self._model(**encoded).logits


class _Tagger(_Pretrained):
    def tag(self, texts: Sequence[str]) -> list[list[Name]]:
        encoded, logits = self._run(list(texts))
        kinds = [kind_of(label) for label in self.labels]
        tagged = []
        for row, (text, labels) in enumerate(zip(texts, logits.argmax(-1).tolist(), strict=True)):
            # A word has the label of its first token, as in training.
            firsts = dict(reversed(list(zip(encoded.word_ids(row), labels, strict=True))))
            words = []
            for word, label in firsts.items():
                if word is not None and (kind := kinds[label]):
                    start, end = encoded.word_to_chars(row, word)
                    words.append(Name(end - len(text[start:end].lstrip()), end, kind))
            tagged.append(sorted(words))
        return tagged


class _Classifier(_Pretrained):
    position = 0

    def probability(self, text: str) -> float:
        _, (logits,) = self._run([text])
        is_multiple = self._model.config.problem_type == "multi_label_classification"
        each = logits.sigmoid() if is_multiple or len(logits) == 1 else logits.softmax(-1)
        return float(each[self.position])


def tagger(source: str, *, threads: int) -> Tagger:
    model = _Tagger(source, "TokenClassification", "PERDURE_NAMES_MODEL", threads)
    if not any(map(kind_of, model.labels)):
        raise CannotLoad(
            f"None of its labels ({', '.join(model.labels)}) is a name or a place. Set "
            f"PERDURE_NAMES_MODEL to a model that has one of {', '.join(KINDS)}."
        )
    model.tag(["The first run is the slowest."])
    return model


def classifier(source: str, *, label: str, threads: int) -> Classifier:
    model = _Classifier(source, "SequenceClassification", "PERDURE_INJECTION_MODEL", threads)
    if label not in model.labels:
        raise CannotLoad(
            f"It has no label {label}. Set PERDURE_INJECTION_LABEL to the one that means an "
            f"injection: {' or '.join(model.labels)}."
        )
    model.position = model.labels.index(label)
    model.probability("The first run is the slowest.")
    return model


def _libraries() -> tuple[Any, Any]:
    # A bar would break a log of JSON lines, and the tokenizer's threads would ignore our count.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    try:
        import torch
        import transformers
    except ImportError as error:
        fault = f"{error.name} is not installed." if error.name else f"{error}."
        raise CannotLoad(f"{fault} Run `pip install 'perdure[models]'`.") from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return torch, transformers


def _folder_of(source: str) -> Path:
    """What was downloaded once is used from then on, so a model never changes by itself."""
    from huggingface_hub import snapshot_download

    if (folder := Path(source).expanduser()).is_absolute():
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is not a folder")
        return folder
    options = {"allow_patterns": _FILES, "ignore_patterns": ["*/*"]}
    try:
        folder = Path(snapshot_download(source, local_files_only=True, **options))
        if any(folder.glob("*.safetensors")):
            return folder
    except FileNotFoundError:
        pass  # It has never been downloaded.
    return Path(snapshot_download(source, **options))


def _open(transformers: Any, head: str, folder: Path) -> tuple[Any, Any]:
    safely = {"local_files_only": True, "trust_remote_code": False}
    model, loaded = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
        folder, use_safetensors=True, dtype="float32", output_loading_info=True, **safely
    )
    # transformers would fill what is missing with random numbers, and only warn.
    made_for = model.config.architectures or [head]
    if loaded["missing_keys"] or not any(each.endswith(head) for each in made_for):
        raise ValueError(f"It is a {made_for[0]}, and not trained for {head}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
    if not tokenizer.is_fast:
        raise ValueError("Its tokenizer cannot say where in the text a token is")
    return tokenizer, model.eval()
