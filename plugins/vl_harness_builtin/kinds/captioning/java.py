"""The parts of pycocoevalcap that need Java, with their needs checked first and their failures explained."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from importlib import resources
from pathlib import Path

from vl_tasks.errors import HarnessError, UsageError, count_of

Captions = Mapping[int, list[str]]


def _package(*parts: str) -> Path:
    return Path(str(resources.files("pycocoevalcap").joinpath(parts[0]))).joinpath(*parts[1:])


def require_java() -> None:
    """Raises `UsageError` unless Java runs."""
    if shutil.which("java") is None:
        raise UsageError("it needs Java, and there is no `java` on the PATH. Install a Java runtime.")
    if (trial := subprocess.run(["java", "-version"], capture_output=True, text=True)).returncode:
        raise UsageError(f"it needs Java, and `java -version` fails: {trial.stderr.strip()[:300]}")


def require_spice() -> None:
    """Raises `UsageError` unless SPICE has all that it needs."""
    require_java()
    if not _package("spice", "lib", "stanford-corenlp-3.6.0.jar").is_file():
        raise UsageError(
            "it needs Stanford CoreNLP 3.6.0, which is not fetched unasked. Run once: "
            f"{Path(sys.executable).name} -c 'from pycocoevalcap.spice.spice import Spice; Spice()'"
        )
    if not os.access(_package("spice"), os.W_OK):
        raise UsageError(f"it writes into {_package('spice')}, which is read-only.")


def stanford_tokens(texts: Sequence[str]) -> list[list[str]]:
    """Each text's tokens, by Stanford's tokenizer.

    They come through a pipe: pycocoevalcap's wrapper writes into its own install and ignores Java's failure.
    """
    jar = _package("tokenizer", "stanford-corenlp-3.4.1.jar")
    command = ["java", "-Dfile.encoding=UTF-8", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    # Any kind of line break inside a text would pair all later captions with the wrong images.
    lines = "".join(" ".join(text.split()) + "\n" for text in texts).encode(errors="replace")
    done = subprocess.run([*command, "-preserveLines", "-lowerCase"], input=lines, capture_output=True)
    output = done.stdout.decode(errors="replace").split("\n")[:-1]
    if done.returncode or len(output) != len(texts):
        reason = done.stderr.decode(errors="replace").strip()[-300:]
        raise HarnessError(
            f"The Java tokenizer gave {count_of(len(output), 'line')} for {count_of(len(texts), 'caption')}: {reason}"
        )
    return [line.split() for line in output]


def meteor(references: Captions, candidates: Captions) -> float:
    """METEOR of the whole corpus."""
    from pycocoevalcap.meteor.meteor import Meteor

    scorer = Meteor()
    try:
        return scorer.compute_score(references, candidates)[0]
    except (OSError, ValueError) as error:
        scorer.meteor_p.kill()
        reason = scorer.meteor_p.communicate()[1].decode(errors="replace").strip()[-300:]
        raise HarnessError(f"METEOR's Java process failed; it needs 2 GB of memory. {reason}") from error
    finally:
        if scorer.lock.locked():  # after a failure; its destructor would wait for the lock forever
            scorer.lock.release()


def spice(references: Captions, candidates: Captions) -> list[float]:
    """Each row's SPICE."""
    from pycocoevalcap.spice.spice import Spice

    try:
        with redirect_stdout(sys.stderr):
            return [row["All"]["f"] for row in Spice().compute_score(references, candidates)[1]]
    except subprocess.CalledProcessError as error:
        raise HarnessError(
            "SPICE's Java process failed; it needs 8 GB of memory and is made for Java 8."
        ) from error
