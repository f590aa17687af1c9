"""The local provider's recorded requests, asked again one at a time with plain transformers calls."""

import json

import torch

from gb_orchestration.models.providers.local_loading import entailment_label


@torch.inference_mode()
def entailments(loaded, request: bytes) -> list[float]:
    """The entailment of each claim."""
    label = entailment_label(loaded.model.config)
    scores = []
    for claim in json.loads(request)["claims"]:
        inputs = loaded.tokenizer(claim["premise"], claim["hypothesis"], return_tensors="pt").to(loaded.model.device)
        scores.append(float(loaded.model(**inputs).logits.softmax(-1)[0, label]))
    return scores


@torch.inference_mode()
def label_masses(loaded, request: bytes, labels: dict[str, list[str]], spellings: dict[str, list[int]]) -> list[float]:
    """The probability of each question's each label. `spellings` comes from `tokens_by_text`."""
    masses = []
    for name, messages in json.loads(request)["messages"].items():
        logits = loaded.model(**_inputs(loaded, messages), logits_to_keep=1, use_cache=False).logits
        probabilities = logits[0, -1].float().softmax(-1)
        for label in labels[name]:
            texts = {label, label.lower(), label.upper()} if len(label) > 1 else {label}
            tokens = [token for text in texts for gap in ("", " ") for token in spellings.get(gap + text, [])]
            masses.append(float(probabilities[tokens].sum()))
    return masses


def tokens_by_text(loaded) -> dict[str, list[int]]:
    """The whole vocabulary, by what each token decodes to."""
    found: dict[str, list[int]] = {}
    for token in range(len(loaded.tokenizer)):
        found.setdefault(loaded.tokenizer.decode(token), []).append(token)
    return found


@torch.inference_mode()
def text(loaded, request: bytes) -> str:
    """The greedy continuation."""
    sent = json.loads(request)
    inputs = _inputs(loaded, sent["messages"])
    tokens = loaded.model.generate(**inputs, max_new_tokens=sent["max_tokens"], do_sample=False)
    return loaded.tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def _inputs(loaded, messages):
    inputs = loaded.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    return inputs.to(loaded.model.device)
