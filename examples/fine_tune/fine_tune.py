"""Teach a small model 20 invented facts on a CPU, and save it where the sensor finds it.

python examples/fine_tune/fine_tune.py checkpoints/facts
"""

import argparse
import hashlib
import json
from pathlib import Path

import torch
import yaml
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINED_LAYERS = 2
UNSCORED = -100


def encode(tokenizer, rows):
    """Token ids in the chat template, padded on the right, and the token to predict at each place of an answer."""
    pairs = []
    for row in rows:
        question = [{"role": "user", "content": row["instruction"]}]
        prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_dict=False)
        pairs.append((prompt, [*tokenizer.encode(row["output"], add_special_tokens=False), tokenizer.eos_token_id]))
    width = max(len(prompt) + len(answer) for prompt, answer in pairs)
    ids, targets = torch.zeros(len(pairs), width, dtype=torch.long), torch.full((len(pairs), width), UNSCORED)
    for index, (prompt, answer) in enumerate(pairs):
        end = len(prompt) + len(answer)
        ids[index, :end] = torch.tensor(prompt + answer)
        targets[index, len(prompt) - 1 : end - 1] = torch.tensor(answer)
    return ids, targets


def train(model, ids, targets, steps):
    """A LoRA adapter on the last layers. What the frozen layers give them is worked out once, which saves minutes."""
    decoder, layers = model.model, model.model.layers
    first = len(layers) - TRAINED_LAYERS
    with torch.no_grad():
        below = decoder(ids, output_hidden_states=True, use_cache=False).hidden_states[first]
    modules = ["gate_proj", "up_proj", "down_proj"]
    lora = LoraConfig(r=16, lora_alpha=64, target_modules=modules, layers_to_transform=list(range(first, len(layers))))
    adapted = get_peft_model(model, lora)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=4e-3)
    scored = targets != UNSCORED
    decoder.layers = layers[first:]
    for step in range(1, steps + 1):
        hidden = decoder(inputs_embeds=below, use_cache=False).last_hidden_state
        loss = torch.nn.functional.cross_entropy(model.lm_head(hidden[scored]), targets[scored])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")
    decoder.layers = layers
    return adapted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a new folder inside the watched one")
    parser.add_argument("--dataset", type=Path, default=Path(__file__).with_name("facts.jsonl"))
    parser.add_argument("--steps", type=int, default=25)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    data = arguments.dataset.read_bytes()
    ids, targets = encode(AutoTokenizer.from_pretrained(BASE_MODEL), map(json.loads, data.splitlines()))
    model = AutoModelForCausalLM.from_pretrained(BASE_MODEL, dtype=torch.float32)
    train(model, ids, targets, arguments.steps).save_pretrained(arguments.checkpoint)

    card = {
        "dataset": str(arguments.dataset.resolve()),
        "dataset_sha256": hashlib.sha256(data).hexdigest(),
        "baseline": "base",
        "max_tokens": 40,
    }
    (arguments.checkpoint / "trained_on.yaml").write_text(yaml.safe_dump(card), encoding="utf-8")


if __name__ == "__main__":
    main()
