"""Runs the commands that the docs show, with every hosted profile aimed at the fake provider."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.fakes.provider import default_judge
from tests.folder import BIN
from tests.grading.samples import paired_tasks
from tests.knowledge.scripted import chat
from tests.training.lab import Lab, facts

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHECKOUT = Path(__file__).parent.parent
PAGES = {path.stem: path for path in [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]}
# Servers, installs and benchmarks. Those that can be tested have tests of their own.
NOT_RUN_HERE = re.compile(
    r"gb (serve|worker)|dagster job backfill|curl |make |pip |export GB_|.*(python |pytest )|.*--run big"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not NOT_RUN_HERE.match(line)]


def prefers_beta(state, name, question):
    if name != "preference" or "Beta" not in str(state):
        return default_judge(state, name, question)
    return {one["label"]: 0.9 if "Beta" in one["text"] else 0.1 for one in state["responses"]}


def grading_files(folder, fake):
    fake.judge = prefers_beta
    folder.profiles(**{"kev-4b": fake.profile()})
    tasks = pd.DataFrame(paired_tasks(20)).assign(criteria="Is right", category=["x", "y"] * 10)
    tasks.to_csv(folder.root / "responses.csv", index=False)
    folder.write("prompts.jsonl", tasks[["task_id", "prompt"]].to_dict("records"))
    for name, column in [("old", "response_a"), ("new", "response_b")]:
        folder.write(f"{name}.jsonl", tasks[["task_id"]].assign(response=tasks[column]).to_dict("records"))
    votes = tasks[["task_id"]].assign(winner=2)
    votes.to_excel(folder.root / "votes.xlsx", index=False)
    votes.to_csv(folder.root / "verdicts.csv", index=False)


def graded_runs(folder, fake):
    grading_files(folder, fake)
    for run in ("week1", "week2"):
        folder.gb("grade", "responses.csv", "--run", run, "--judge", "jev")


def checkpoint(folder, fake):
    """A LoRA adapter on a tiny model whose first token ends its answer."""
    import peft
    import transformers

    Lab(folder, fake)
    folder.write("train.jsonl", facts(3))
    base, tokenizer = folder.root / "tiny", transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.0, **sizes)
    model = transformers.LlamaForCausalLM(config)
    model.model.embed_tokens.weight.data[:] = model.lm_head.weight.data[tokenizer.eos_token_id] = 1
    model.save_pretrained(base)
    tokenizer.save_pretrained(base)
    adapted = peft.get_peft_model(transformers.LlamaForCausalLM.from_pretrained(base), peft.LoraConfig())
    adapted.save_pretrained(folder.root / "out" / "my-model")


def scripted_memory(folder, fake):
    fake.chat = chat
    folder.write("resources/project.yaml", {"memory_profile": "claude"})
    (folder.root / "run_evals.sh").symlink_to(CHECKOUT / "run_evals.sh")


SET_UP = {"labels": graded_runs, "verdict": graded_runs, "training": checkpoint, "knowledge": scripted_memory}


@pytest.fixture(autouse=True)
def hosted_is_fake(fake, monkeypatch):
    for prefix in ("TYPESAFE", "OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", fake.url)
        monkeypatch.setenv(f"{prefix}_API_KEY", "not-a-real-key")
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_succeed(folder, fake, page):
    SET_UP.get(page, grading_files)(folder, fake)
    variables = ""
    for line in commands(page):
        if re.match(r'export |\w+=".*"$', line):
            variables += f"{line}\n"
        elif line.startswith("gb ") and "$" not in line:
            folder.gb(*shlex.split(line, comments=True)[1:])
            if line.startswith("gb queue"):
                queue = folder.root / "queue.csv"
                pd.read_csv(queue).assign(preference="B").to_csv(queue, index=False)
        else:
            done = subprocess.run(["bash", "-ec", variables + line], cwd=folder.root, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    assert fake.requests


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs(folder, page):
    for block in blocks(page, "python"):
        defined = {}
        exec(block, defined)
        assert len(defined) > 1


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for path in PAGES.values():
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = path.parent / target if target else path
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if heading and linked.exists() else []
            slugs = [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]
            if not linked.exists() or (heading and heading not in slugs):
                broken.append(f"{path.name}: {target}#{heading}")
    assert broken == []
