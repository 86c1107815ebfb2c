"""Find out what kind of file system a folder is on."""

import re
from pathlib import Path

_OVER_A_NETWORK = re.compile(r"nfs|cifs|smb|afp|lustre|gpfs|beegfs|ceph|fuse\.(sshfs|gluster|ceph)")
_WITH_CTIME = {"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay", "apfs"}


def network_file_system(folder: Path) -> str | None:
    """The type of the folder's file system if it is a network one, and otherwise None."""
    kind = _file_system(folder)
    return kind if _OVER_A_NETWORK.match(kind) else None


def has_reliable_ctime(folder: Path) -> bool:
    """Whether files here have a change time that no program can set. A camera's card has none."""
    return _file_system(folder) in _WITH_CTIME


def _file_system(folder: Path) -> str:
    import psutil

    place = folder.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest.fstype if nearest else ""
