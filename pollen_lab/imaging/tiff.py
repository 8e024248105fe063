"""TIFF files: which pages are focal planes, and their pixels."""

import math
import operator
import struct
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from pollen_lab.imaging.header import MAX_CHANNELS, MAX_PIXELS, MAX_PLANES, MAX_STACK_PIXELS, Header

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_PAGES = 16 * MAX_PLANES  # room for each plane's channels and pyramid levels
MAX_DECODED_BYTES = 4 * MAX_STACK_PIXELS


@dataclass(frozen=True)
class JpegStrip:
    rows: slice
    data: bytes
    tables: bytes | None

    def decode_into(self, plane: np.ndarray) -> None:
        """Straight into place, which saves a copy."""
        decode = partial(imagecodecs.jpeg8_decode, tables=self.tables, colorspace="YCbCr", outcolorspace="RGB")
        rows = plane[self.rows]
        if self.rows.stop >= len(plane):  # some writers pad the last strip
            rows[:] = decode(self.data)[: len(rows)]
        else:
            decode(self.data, out=rows)


class TiffImage:
    def __init__(self, file: tifffile.TiffFile) -> None:
        self.file = file
        pages = [page.aspage() for page in islice(file.pages, MAX_PAGES)]
        if not pages:
            raise ValueError("it is cut short before its first page")
        # Pyramid levels, thumbnails and slide labels are smaller than the planes.
        self.first = first = max(pages, key=lambda page: (page.imagewidth * page.imagelength, not page.subfiletype))
        self.pages = [
            page
            for page in pages
            if (page.shaped, page.dtype, page.is_reduced) == (first.shaped, first.dtype, first.is_reduced)
        ]
        self.channel_series = self._channel_series()
        channels = self.channel_series.sizes["channel"] if self.channel_series else 1
        self.stored_size = (first.imagewidth, first.imagelength)
        self.plane_count = len(self.pages) * first.imagedepth // channels
        if self.plane_count > MAX_PLANES or channels * first.samplesperpixel > MAX_CHANNELS:
            raise ValueError(f"it is over the limit of {MAX_PLANES} planes or {MAX_CHANNELS} channels; export fewer")
        if first.is_tiled and first.tilewidth * first.tilelength * first.tiledepth > MAX_PIXELS:
            raise ValueError(f"its tiles are over the limit of {MAX_PIXELS:,} pixels; save it with smaller ones")
        if self._cut_short():
            raise ValueError("the file is cut short")

    @cached_property
    def header(self) -> Header:
        """Refuses a file that is too large to read whole."""
        header = Header(self.stored_size, int(self.first.tags.valueof("Orientation", 1)), self.plane_count)
        if len(self.pages) * self.first.nbytes > MAX_DECODED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_DECODED_BYTES / 10**9:g} GB, the limit; export it as 8-bit RGB")
        return header

    def _channel_series(self) -> tifffile.TiffPageSeries | None:
        """ImageJ and OME files may hold each colour as a page of its own."""
        if self.first.samplesperpixel == 1 and (self.file.is_imagej or self.file.is_ome):
            for series in self.file.series:
                if "C" in series.axes and series.keyframe.shape == self.first.shape:
                    return series
        return None

    def _cut_short(self) -> bool:
        handle, layout = self.file.filehandle, self.file.tiff
        handle.seek(self.file.pages.next_page_offset or 0)
        (missing_page,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
        ends = (max(map(operator.add, page.dataoffsets, page.databytecounts)) for page in self.pages)
        return missing_page >= handle.size or max(ends) > handle.size

    def planes(self) -> np.ndarray:
        """(p, h, w, c), in the file's own number type."""
        width, height = self.header.stored_size
        if self.channel_series:
            return self._joined_channels(self.channel_series, self.channel_series.asarray(), width, height)
        stack = np.empty((len(self.pages), *self.first.shaped), self.first.dtype)
        for page, plane in zip(self.pages, stack, strict=True):
            self._decode(page, plane)
        return self._colours(stack)

    def region(self, x: int, y: int, width: int, height: int) -> np.ndarray:
        """Part of the planes as they are stored. Only the tiles or strips that it touches are decoded."""
        samples, depth, *_, interleaved = self.first.shaped
        stack = np.empty((len(self.pages), samples, depth, height, width, interleaved), self.first.dtype)
        for page, part in zip(self.pages, stack, strict=True):
            self._decode_region(page, x, y, part)
        if series := self.channel_series:
            return self._joined_channels(series, stack.reshape(*series.shape[:-2], height, width), width, height)
        return self._colours(stack)

    @staticmethod
    def _joined_channels(series: tifffile.TiffPageSeries, stack: np.ndarray, width: int, height: int) -> np.ndarray:
        stack = np.moveaxis(stack, series.axes.index("C"), -1)
        stack = stack.reshape(-1, height, width, stack.shape[-1])
        return np.pad(stack, [(0, 0)] * 3 + [(0, max(0, 3 - stack.shape[-1]))])

    def _decode_region(self, page: tifffile.TiffPage, x: int, y: int, part: np.ndarray) -> None:
        handle, (height, width) = self.file.filehandle, part.shape[2:4]
        if page.is_memmappable:
            mapped = handle.memmap_array(self.file.byteorder + part.dtype.char, page.shaped, page.dataoffsets[0])
            part[:] = mapped[:, :, y : y + height, x : x + width]
            return
        across, down = (page.tilewidth, page.tilelength) if page.is_tiled else (page.imagewidth, page.rowsperstrip)
        if across * down > MAX_PIXELS:
            raise ValueError(f"it is compressed in pieces of over {MAX_PIXELS:,} pixels; save it as a tiled TIFF")
        columns, rows = math.ceil(page.imagewidth / across), math.ceil(page.imagelength / down)
        for layer, row, column in product(
            range(math.ceil(len(page.dataoffsets) / (rows * columns))),
            range(y // down, math.ceil((y + height) / down)),
            range(x // across, math.ceil((x + width) / across)),
        ):
            index = (layer * rows + row) * columns + column
            handle.seek(page.dataoffsets[index])
            data = handle.read(page.databytecounts[index]) or None
            piece, (sample, z, top, left, _), shape = page.decode(data, index, jpegtables=page.jpegtables)
            target = part[sample, z : z + shape[0], max(top - y, 0) : top + down - y]
            target = target[:, :, max(left - x, 0) : left + across - x]
            if piece is None:  # scanners leave out the tiles of empty glass
                target[:] = 255 if part.dtype == np.uint8 else 0
            else:
                piece = piece[:, max(y - top, 0) :, max(x - left, 0) :]
                target[:] = piece[: len(target), : target.shape[1], : target.shape[2]]

    def _decode(self, page: tifffile.TiffPage, plane: np.ndarray) -> None:
        strips = self.jpeg_strips(page)
        for strip in strips:
            strip.decode_into(plane[0, 0])
        if not strips:
            page.asarray(out=plane, squeeze=False, maxworkers=1)

    def jpeg_strips(self, page: tifffile.TiffPage) -> list[JpegStrip]:
        """The usual form of a microscope's stack. Empty for a page in any other."""
        colour_jpeg = (page.compression, page.photometric) == (COMPRESSION.JPEG, PHOTOMETRIC.YCBCR)
        in_strips = not page.is_tiled and page.shaped == (1, 1, page.imagelength, page.imagewidth, 3)
        if not (colour_jpeg and in_strips and page.bitspersample == 8):
            return []
        strips, tops = [], range(0, page.imagelength, page.rowsperstrip)
        for top, offset, length in zip(tops, page.dataoffsets, page.databytecounts, strict=True):
            self.file.filehandle.seek(offset)
            strips.append(
                JpegStrip(slice(top, top + page.rowsperstrip), self.file.filehandle.read(length), page.jpegtables)
            )
        return strips

    def _colours(self, stack: np.ndarray) -> np.ndarray:
        """From (pages, separate samples, depth, h, w, interleaved samples) to (p, h, w, c) grey or RGB."""
        page = self.first
        stack = np.moveaxis(stack, 1, -1).reshape(-1, *stack.shape[3:5], page.samplesperpixel)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
            return palette.T.astype(np.uint8)[stack[..., 0].astype(np.intp)]
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return (stack.max() if stack.dtype.kind == "f" else 2**page.bitspersample - 1) - stack[..., :1]
        if page.photometric == PHOTOMETRIC.SEPARATED and stack.dtype == np.uint8:
            return ((255 - stack[..., :3]) * (1 - stack[..., 3:4] / np.float32(255))).round().astype(np.uint8)
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            return stack  # the decoder has made RGB of it
        if page.photometric > PHOTOMETRIC.RGB:
            raise ValueError(f"its colours are stored as {PHOTOMETRIC(page.photometric).name}; save it as RGB")
        return stack.astype(np.uint16) if page.bitspersample < 8 else stack
