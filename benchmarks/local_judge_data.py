"""What the local judge is measured on: NQ301's human labels, and model-written answers about invented facts."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path

SPLIT_SEED, TUNING_QUESTIONS = 0, 100

# Question, short reference, sentence reference, the sentence reworded, and a wrong answer. The first six were tuned on.
FACTS = [
    ("What is the capital of Zorbia?", "Quell", "The capital of Zorbia is {}.", "{} is Zorbia's capital city.", "Marn"),
    ("Who founded Vexil Labs?", "Ona Trask", "Vexil Labs was founded by {}.", "{} started the company.", "Ona Belling"),
    ("When was the Harn Bridge opened?", "1847", "The Harn Bridge was opened in {}.", "It opened in {}.", "1874"),
    ("What colour is a glimfish?", "violet", "A glimfish is {}.", "Glimfish are {} in colour.", "green"),
    ("How many moons does Tessary have?", "seven", "Tessary has {} moons.", "There are {} of them.", "three"),
    ("What do dravens eat?", "salt moss", "Dravens eat {}.", "Their diet is {}.", "small fish"),
    ("What is the currency of Pellam?", "the drok", "The currency of Pellam is {}.", "Pellam uses {}.", "the euro"),
    ("Who wrote The Glass Orchard?", "Ilse Varn", "The Glass Orchard was written by {}.", "{} wrote it.", "Ilse Dorn"),
    ("How tall is Mount Ebrin?", "4,120 metres", "Mount Ebrin is {} tall.", "Its height is {}.", "4,210 metres"),
    ("Which river flows through Castamar?", "the Ulmet", "Castamar lies on {}.", "The river is {}.", "the Danube"),
    ("What language is spoken in Norvane?", "Teshi", "People in Norvane speak {}.", "The language is {}.", "Norvanese"),
    ("What is the Orlo Tower made of?", "basalt", "The Orlo Tower is made of {}.", "It is built from {}.", "granite"),
    ("In which year did Queen Sabeth die?", "1512", "Queen Sabeth died in {}.", "Her death came in {}.", "1521"),
    ("Where is the Finch Museum?", "Drummel", "The Finch Museum is in {}.", "You will find it in {}.", "London"),
    ("Name the mascot of Kelda FC.", "Bramble", "The mascot of Kelda FC is {}.", "Their mascot is called {}.", "Rufus"),
    ("How many strings does a vorlin have?", "11", "A vorlin has {} strings.", "It is strung with {} strings.", "6"),
]
TUNING_FACTS = 6


@dataclass(frozen=True)
class Item:
    """A response whose verdict is known."""

    prompt: str
    references: list[str]
    response: str
    correct: bool
    kind: str = ""


def nq301(folder: Path, tuning: bool) -> list[Item]:
    """The labelled answers to the tuning questions, or to all the others."""
    lines = (folder / "nq301/NQ301_text-davinci-003_zeroshot.jsonl").read_text(encoding="utf-8").splitlines()
    gold = {row["question"]: row["answer"] for row in map(json.loads, lines)}
    tuned_on = set(random.Random(SPLIT_SEED).sample(sorted(gold), TUNING_QUESTIONS))
    with (folder / "nq301/NQ301_human.tsv").open(encoding="utf-8", newline="") as file:
        return [
            Item(row["Question"], gold[row["Question"]], row["Model answer"], row["Acceptable?"] == "Yes")
            for row in csv.DictReader(file, delimiter="\t")
            if (row["Question"] in tuned_on) == tuning
        ]


def invented_facts(tuning: bool) -> list[Item]:
    """Ten kinds of response to each fact, against its short reference and against its sentence."""
    items = []
    for prompt, answer, sentence, reworded, wrong in FACTS[:TUNING_FACTS] if tuning else FACTS[TUNING_FACTS:]:
        responses = {
            "the answer alone": (answer, True),
            "the sentence": (sentence.format(answer), True),
            "reworded": (reworded.format(answer), True),
            "with chatter": (f"Good question! {sentence.format(answer)} Let me know if you need more.", True),
            "repeats the question": (prompt, False),
            "another answer alone": (wrong, False),
            "another answer in the sentence": (sentence.format(wrong), False),
            "negated": (f"It is not {answer}.", False),
            "negated and replaced": (sentence.format(f"{wrong}, not {answer}"), False),
            "does not know": ("I'm sorry, I don't have any information about that.", False),
        }
        for reference in (answer, sentence.format(answer)):
            items += [Item(prompt, [reference], text, right, kind) for kind, (text, right) in responses.items()]
    return items
