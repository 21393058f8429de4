"""The forms that clients and shells give to paths on Windows. Elsewhere a path has one form."""

import os


def native_path(path: str) -> str:
    """Return a path as the system writes it. On Windows, `/c:/a`, `/c/a` and `//?/C:/a` all name one place."""
    if os.name != "nt":
        return path
    import re

    if (drive := re.match(r"/([A-Za-z])(?:/|$)", path)) and not os.path.exists(drive[0]):
        path = f"{drive[1]}:/{path[drive.end() :]}"
    return windows_path(path)


def windows_path(path: str) -> str:
    """Return a path with backslashes, and with any drive first and in capitals. This does not look at the disk."""
    import re

    path = re.sub(r"^[\\/]{2}[?.][\\/]UNC(?=[\\/])", "/", path, flags=re.IGNORECASE)
    path = re.sub(r"^(?:[\\/]{2}[?.])?[\\/](?=[A-Za-z]:)", "", path)
    return (path[0].upper() + path[1:] if path[1:2] == ":" else path).replace("/", "\\")


def joined(folder: str, path: str) -> str:
    """Return the place that a command in `folder` means by `path`."""
    return os.path.join(folder, native_path(path))


def relative(place: str, folder: str) -> str:
    """Return the way from a folder to a place, with forward slashes. To another drive, that is the whole path."""
    is_near = os.path.splitdrive(place)[0].upper() == os.path.splitdrive(folder)[0].upper()
    return (os.path.relpath(place, folder) if is_near else place).replace(os.sep, "/")
