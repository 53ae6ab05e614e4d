"""A camera for the tests: H.264 over RTSP, on TCP or UDP, on loopback."""

import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av

_SDP = "v=0\r\ns=test\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"


def _encode(images):
    """Each image's NAL units, which are small enough for a packet each."""
    codec = av.CodecContext.create("h264", "w")
    codec.height, codec.width = images[0].shape[:2]
    codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, 25)
    codec.options = {"tune": "zerolatency", "preset": "ultrafast", "slice-max-size": "1400"}
    codec.gop_size = 25
    for number, image in enumerate(images):
        picture = av.VideoFrame.from_ndarray(image, "bgr24")
        picture.pts = number
        (packet,) = codec.encode(picture)
        yield re.split(b"\0?\0\0\1", bytes(packet))[1:]


@contextmanager
def serve_rtsp(visits, rate=50, garble=None, udp=False):
    """Gives an address. Each connection plays the next list of BGR images, and is then cut.

    `garble` gets each frame's number and NAL units just before they are sent, and returns those to
    send. With `udp` the camera refuses TCP.
    """
    clips = [list(_encode(images)) for images in visits]

    class Camera(socketserver.StreamRequestHandler):
        def handle(self):
            while clips and (method := self.rfile.readline().partition(b" ")[0].decode()):
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                body = _SDP if method == "DESCRIBE" else ""
                status, transport = "200 OK", headers.get("Transport", "")
                if ports := re.search(r"client_port=(\d+)", transport):
                    self.client = "127.0.0.1", int(ports[1])
                elif transport and udp:
                    status = "461 Unsupported Transport"
                self.wfile.write(
                    f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n"
                    f"Transport: {transport}\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                if method == "PLAY":
                    with suppress(ConnectionError), socket.socket(type=socket.SOCK_DGRAM) as out:
                        self.play(clips.pop(0), out)
                    return

        def play(self, clip, out):
            sent = 0
            for number, units in enumerate(clip):
                units = garble(number, units) if garble else units
                for unit in units:
                    kind = 96 | 128 * (unit is units[-1])
                    rtp = struct.pack("!BBHII", 128, kind, sent % 2**16, number * 90_000 // rate, 1)
                    if udp:
                        out.sendto(rtp + unit, self.client)
                    else:
                        self.wfile.write(struct.pack("!cBH", b"$", 0, len(rtp + unit)) + rtp + unit)
                    sent += 1
                time.sleep(1 / rate)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Camera) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{server.server_address[1]}/camera"
        finally:
            server.shutdown()
