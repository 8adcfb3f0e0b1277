"""Get a GGUF file for a hub repository: the cached one, a published one, or one converted here."""

import hashlib
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils._headers import build_hf_headers
from huggingface_hub.utils.tqdm import tqdm

from toolwharf.core.errors import ModelError
from toolwharf.models.embedded.convert import DESCRIPTIONS, Converter
from toolwharf.models.embedded.weights import DEFAULT_REPOSITORY, HubWeights

# State, detail, bytes done, bytes in all.
Report = Callable[[str, str, int, int], None]

# Publishers put GGUF files in "<repository>-GGUF", but for these.
_PUBLISHED = {DEFAULT_REPOSITORY: "ggml-org/SmolLM3-3B-GGUF"}
_PREFERRED = ("q4_k_m", "q4_0", "q4_k_s", "q5_k_m", "q8_0")
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|imatrix|-\d{5}-of-\d{5}")
_REFUSALS = (401, 403, 404)
# A 4-bit file, with room to spare, as a share of the 16-bit weights.
_CONVERTED_SHARE = 0.35


class Refused(ModelError):
    """The hub does not have a repository, or does not give it out."""


@dataclass(frozen=True)
class _File:
    repository: str
    name: str
    size: int
    blob_id: str
    sha256: str | None

    def in_hub_cache(self) -> Path | None:
        cached = huggingface_hub.try_to_load_from_cache(self.repository, self.name)
        is_whole = isinstance(cached, str) and Path(cached).stat().st_size == self.size
        return Path(str(cached)) if is_whole else None


def fetch(weights: HubWeights, folder: Path, report: Report) -> Path:
    """Asks nothing of the network when `folder` already holds the model."""
    stem = str(weights).replace("/", "--").replace(":", "--")
    target = folder / f"{stem}.gguf"
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / f"{stem}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        report("downloading", "Waiting for another process that is fetching this model", 0, 0)
        # The system frees the lock if its holder dies.
        lock.acquire()
    try:
        if not target.exists():
            work = _Work(weights, folder / f"{stem}.partial", report)
            work.produce().replace(target)
            shutil.rmtree(work.folder)
    finally:
        lock.release()
    return target


class _Work:
    """What is downloaded to `folder` stays until the model is whole, so a new try resumes."""

    def __init__(self, weights: HubWeights, folder: Path, report: Report) -> None:
        self.folder = folder
        self._weights = weights
        self._report = report
        folder.mkdir(exist_ok=True)

    def produce(self) -> Path:
        repository = self._weights.repository
        self._report("downloading", f"Looking for {self._weights}", 0, 0)
        if "gguf" not in repository.lower():
            try:
                published = _listing(_PUBLISHED.get(repository, f"{repository}-GGUF"))
                if model := self._published(published):
                    return model
            except Refused:
                pass
        files = _listing(repository)
        return self._published(files) or self._converted(files)

    def _published(self, files: list[_File]) -> Path | None:
        variant = self._weights.variant.lower()
        whole = [f for f in files if f.name.endswith(".gguf") and variant in f.name.lower()]
        whole = [file for file in whole if not _NOT_A_WHOLE_MODEL.search(file.name)]
        if not whole:
            return None
        [path] = self._download([min(whole, key=_preference)])
        if path.parent == self.folder:
            return path
        return shutil.copyfile(path, self.folder / "model.gguf")

    def _converted(self, files: list[_File]) -> Path:
        tensors = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file.name)]
        if self._weights.variant or not tensors:
            offered = ", ".join(file.name for file in files if file.name.endswith(".gguf"))
            raise ModelError(
                f"{self._weights} matches no single GGUF file (there are: {offered or 'none'}). "
                "Name another repository or variant."
            )
        small = [file for file in files if file.name in DESCRIPTIONS]
        paths = dict(zip((file.name for file in small), self._download(small), strict=True))
        converter = Converter(self._weights.repository, paths)
        spare_bytes = int(sum(file.size for file in tensors) * _CONVERTED_SHARE)
        target = self.folder / "model.gguf"
        converter.write(
            self._download(tensors, spare_bytes),
            target,
            lambda done, total: self._report(
                "converting", f"Converting {self._weights}", done, total
            ),
        )
        return target

    def _download(self, files: list[_File], spare_bytes: int = 0) -> list[Path]:
        # Named by content, so that a part is never continued with a newer file's bytes.
        paths = [file.in_hub_cache() or self.folder / file.blob_id for file in files]
        total = sum(file.size for file in files)

        def report() -> int:
            done = sum(path.stat().st_size for path in paths if path.exists())
            self._report("downloading", f"Downloading {files[0].repository}", done, total)
            return done

        needed = total - report() + spare_bytes if files else 0
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise ModelError(
                f"{self._weights} needs {needed / 1e9:.1f} GB more in {self.folder.parent}, which "
                f"has {free / 1e9:.1f} GB free. Make room there."
            )
        for file, path in zip(files, paths, strict=True):
            if path.parent == self.folder:
                _resume(file, path, report)
        return paths


def _listing(repository: str) -> list[_File]:
    try:
        entries = list(huggingface_hub.list_repo_tree(repository))
    except HfHubHTTPError as error:
        raise _refusal(error, repository) from error
    return [
        _File(repository, e.path, e.size, e.blob_id, e.lfs.sha256 if e.lfs else None)
        for e in entries
        if isinstance(e, huggingface_hub.RepoFile) and e.blob_id.isalnum()
    ]


def _resume(file: _File, path: Path, report: Callable[[], object]) -> None:
    """Download the rest of a file. `hf_hub_download` would start again after any interruption."""

    class Progress(tqdm):
        def update(self, n: Any = 1) -> None:
            report()

    with path.open("ab", buffering=0) as part:
        try:
            http_get(
                huggingface_hub.hf_hub_url(file.repository, file.name),
                part,
                resume_size=part.tell(),
                expected_size=file.size,
                headers=build_hf_headers(),
                tqdm_class=Progress,
            )
        except HfHubHTTPError as error:
            raise _refusal(error, file.repository) from error
        finally:
            if part.tell() > file.size:
                part.truncate(0)
    with path.open("rb") as whole:
        is_damaged = file.sha256 and hashlib.file_digest(whole, "sha256").hexdigest() != file.sha256
    if is_damaged:
        path.unlink()
        raise ModelError(f"{file.name} arrived damaged, and will be downloaded again.")


def _refusal(error: HfHubHTTPError, repository: str) -> ModelError:
    status = error.response.status_code
    if status in _REFUSALS:
        return Refused(
            f"The hub refused {repository} ({status}). Check the name, and set HF_TOKEN if the "
            "repository is private or gated."
        )
    return ModelError(f"The hub answered {status} for {repository}.")


def _preference(file: _File) -> tuple[int, int]:
    ranks = (rank for rank, name in enumerate(_PREFERRED) if name in file.name.lower())
    return next(ranks, len(_PREFERRED)), file.size
