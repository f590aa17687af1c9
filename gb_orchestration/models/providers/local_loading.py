"""Loading a model from a folder or the Hugging Face Hub: safetensors only, no remote code, once per process."""

import logging
import os
import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from gb_orchestration.files.hashing import sha256_folder
from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.catalogue import WEIGHT_FILES
from gb_orchestration.models.profile import Profile

MODELS_KEPT = 2  # one under test, and its judge
_SAFELY = {"trust_remote_code": False}
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Loaded:
    """A model ready to run. `version` is its Hub commit or the hash of its folder, and `context` is in tokens."""

    model: Any
    tokenizer: Any
    version: str
    context: int


def load(profile: Profile) -> Loaded:
    """The profile's model. A folder is known by its contents, so new weights under an old name are loaded afresh."""
    with _one_at_a_time:
        try:
            _configure_libraries()
            weights = profile.weights_sha256 or _folder_hash(profile.model)
            return _load(profile.model, profile.resolved_mode == "entailment", weights)
        except CallError:
            raise
        except Exception as error:  # the libraries raise a dozen unrelated types for a bad name or a broken file
            cause = str(error).strip().partition("\n")[0]
            raise CallError(
                Fault.SETUP,
                f"it did not load ({cause}). Set `model` to a folder or a Hugging Face name with safetensors weights "
                "and no custom code. A model's first use needs the network",
            ) from error


def _configure_libraries() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # or transformers asks a web service to convert a pickle
    warnings.filterwarnings("ignore", module=r"(torch|transformers|peft|huggingface_hub)\b")
    warnings.filterwarnings("error", "Found missing adapter keys")  # or the base model would answer in its name
    import transformers

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))


@lru_cache(maxsize=MODELS_KEPT)
def _load(name: str, entailment: bool, weights: str | None) -> Loaded:
    import torch
    from transformers import AutoTokenizer

    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    # In half precision an answer moves with the batch that it is in, so only chat models on a GPU use it.
    dtype = torch.float32 if entailment or device.type == "cpu" else "auto"
    version, tokenizer_source = weights, name
    if adapter := _file(name, "adapter_config.json"):
        base = orjson.loads(adapter.read_bytes())["base_model_name_or_path"]
        model = _with_adapter(_weights(base, entailment, dtype), name)
        version = f"{weights or adapter.parent.name}+{_folder_hash(base) or _commit(base)}"
        tokenizer_source = name if _file(name, "tokenizer_config.json") else base
    else:
        model = _weights(name, entailment, dtype)
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_source, **_SAFELY)
    if not entailment and not tokenizer.chat_template:
        raise CallError(Fault.SETUP, "it has no chat template. Use an instruction-tuned model, or save one with it")
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
    # RoBERTa counts two positions that no token can use, and a chat tokenizer's limit is often only a training setting.
    context = min(positions, tokenizer.model_max_length) if entailment else positions
    return Loaded(model.to(device).eval(), tokenizer, version or _commit(name), context)


def _weights(name: str, entailment: bool, dtype: Any) -> Any:
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification

    config = AutoConfig.from_pretrained(name, **_SAFELY)
    classifies = entailment_label(config) is not None
    if entailment and not classifies:
        raise CallError(Fault.SETUP, "it has no entailment label. If it is a chat model, set `mode: chat`")
    if classifies and not entailment:
        raise CallError(Fault.SETUP, "it is an entailment model. Set `mode: entailment`")
    kind = AutoModelForSequenceClassification if entailment else AutoModelForCausalLM
    model, report = kind.from_pretrained(
        name, config=config, dtype=dtype, use_safetensors=True, output_loading_info=True, **_SAFELY
    )
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise CallError(Fault.SETUP, f"its weights lack {missing[0]}. Save or download the whole model again")
    return model


def _with_adapter(base: Any, name: str) -> Any:
    from peft import PeftModel

    if not _file(name, "adapter_model.safetensors"):
        raise CallError(Fault.SETUP, "it has no adapter_model.safetensors. Save the adapter as safetensors")
    return PeftModel.from_pretrained(base, name).merge_and_unload()


def entailment_label(config: Any) -> int | None:
    """Which of a classifier's outputs means entailment."""
    return next((int(index) for index, label in config.id2label.items() if label.lower().startswith("entail")), None)


def _file(name: str, filename: str) -> Path | None:
    from transformers.utils import cached_file

    found = cached_file(
        name,
        filename,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return Path(found) if found else None


def _folder_hash(name: str) -> str | None:
    return sha256_folder(Path(name), WEIGHT_FILES) if Path(name).is_dir() else None


def _commit(name: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    return Path(str(try_to_load_from_cache(name, "config.json"))).parent.name
