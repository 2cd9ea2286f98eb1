"""The CRC-32 that follows the message in a saved file."""

import zlib

CHECKSUM_SIZE = 8


class Checksum:
    def __init__(self) -> None:
        self._crc = 0

    def update(self, data: bytes | memoryview) -> None:
        self._crc = zlib.crc32(data, self._crc)

    def digest(self) -> bytes:
        return self._crc.to_bytes(CHECKSUM_SIZE, "little")

    def verify(self, stored: bytes | memoryview) -> None:
        if stored != self.digest():
            raise ValueError("damaged data: the checksum does not match")


def check_file_image(image: memoryview) -> None:
    checksum = Checksum()
    checksum.update(image[:-CHECKSUM_SIZE])
    checksum.verify(image[-CHECKSUM_SIZE:])
