"""The places that commands write to."""

import logging
import os
from pathlib import Path

from platformdirs import user_cache_path

from lmos.errors import InputError


def check_output(output: Path, *sources: str | Path | None) -> None:
    """Before any work is done, refuse an output that cannot be written or that is one of the inputs."""
    target = output.expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {output}: expected the name of a file in a folder that exists.")
    paths = [Path("/dev/stdin" if source == "-" else source).expanduser() for source in sources if source is not None]
    # A COMTRADE record is named by its .cfg file, and its samples lie beside it.
    paths += [path.with_suffix(end) for path in paths if path.suffix.lower() == ".cfg" for end in (".dat", ".DAT")]
    if target.is_file() and any(path.exists() and path.samefile(target) for path in paths):
        raise InputError(f"{output} is an input of this command, and would be lost. Choose another name with -o.")


def cache_compilations() -> None:
    """Keep JAX's compiled programs between runs, in a folder that only this user can enter: they are run as found."""
    import jax

    from lmos.model.statespace import traces

    if (chosen := os.environ.get("JAX_COMPILATION_CACHE_DIR")) is None:
        folder = user_cache_path("lmos")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
        except OSError as error:
            logging.getLogger("lmos").info("Compiled programs will not be kept in %s: %s.", folder, error.strerror)
            return
        jax.config.update("jax_compilation_cache_dir", chosen := str(folder / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    traces.keep_in(Path(chosen) if chosen else None)
