"""The tools that `gb grade` is compared with, each installed by name into its own environment in the temp folder."""

import json
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(tempfile.gettempdir()) / "gb-benchmark-peers"
SCRIPTS = Path(__file__).parent / "peers"
PACKAGES = f"lib/python{sysconfig.get_python_version()}/site-packages"


@dataclass(frozen=True)
class Peer:
    """`env` turns off its telemetry and downloads. `probes` are requests that it makes before the work."""

    name: str
    script: str
    packages: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    probes: int = 0

    @property
    def folder(self):
        """Its environment."""
        return FOLDER / self.name

    def install(self):
        """Install it, unless an earlier run has."""
        if not (done := self.folder / ".installed").exists():
            print(f"Installing {self.name} in {self.folder}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            for command in self._installation():
                subprocess.run(command, cwd=self.folder, stdout=sys.stderr, check=True)
            done.touch()

    def command(self):
        """What runs its script."""
        return [self.folder / "bin" / "python", SCRIPTS / self.script]

    def version(self):
        """The installed version of its first package."""
        asking = f"import importlib.metadata as m; print(m.version({self.packages[0]!r}))"
        return subprocess.check_output([self.command()[0], "-c", asking], text=True).strip()

    def _installation(self):
        return [sys.executable, "-m", "venv", "."], [self.folder / "bin" / "pip", "install", "--quiet", *self.packages]


class NodePeer(Peer):
    """A peer from npm, which picks the newest release that runs on the installed Node.js."""

    def command(self):
        return ["node", SCRIPTS / self.script]

    def version(self):
        return json.loads((self.folder / "node_modules" / self.packages[0] / "package.json").read_bytes())["version"]

    def _installation(self):
        return [["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", "--ignore-scripts", *self.packages]]


PEERS = (
    Peer(
        "curator",
        "with_curator.py",
        ("bespokelabs-curator",),
        {
            "TELEMETRY_ENABLED": "false",
            "CURATOR_DISABLE_RICH_DISPLAY": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "TIKTOKEN_CACHE_DIR": str(FOLDER / "curator" / PACKAGES / "litellm/litellm_core_utils/tokenizers"),
        },
        probes=1,
    ),
    NodePeer(
        "promptfoo",
        "with_promptfoo.mjs",
        ("promptfoo",),
        {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1", "PEER_FOLDER": str(FOLDER / "promptfoo")},
    ),
    Peer("pydantic-evals", "with_pydantic_evals.py", ("pydantic-evals", "pydantic-ai-slim[openai]")),
    Peer("inspect", "with_inspect.py", ("inspect-ai", "openai")),
    Peer(
        "deepeval",
        "with_deepeval.py",
        ("deepeval",),
        {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0", "ERROR_REPORTING": "0"},
    ),
)
