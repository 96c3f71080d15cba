"""Makes archives as another program might, with nothing checked."""

import io
import tarfile


def archive(members, format=tarfile.PAX_FORMAT) -> bytes:
    """`members` maps or pairs names with contents, or with the attributes of a member that has none."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz", format=format, compresslevel=1) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            member, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else b""
            for attribute, value in content.items() if isinstance(content, dict) else [("size", len(data))]:
                setattr(member, attribute, value)
            tar.addfile(member, io.BytesIO(data))
    return file.getvalue()
