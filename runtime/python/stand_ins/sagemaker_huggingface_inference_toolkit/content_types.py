"""The names of media types."""

JSON, CSV, NPY = "application/json", "text/csv", "application/x-npy"
OCTET_STREAM, ANY = "application/octet-stream", "*/*"
UTF8_TYPES = [JSON, CSV]

JPEG, PNG, TIFF, BMP, GIF, WEBP = (f"image/{name}" for name in ("jpeg", "png", "tiff", "bmp", "gif", "webp"))
X_IMAGE = "image/x-image"
VISION_TYPES = [JPEG, PNG, TIFF, BMP, GIF, WEBP, X_IMAGE]

FLAC, MP3, WAV, OGG, X_AUDIO = (f"audio/{name}" for name in ("x-flac", "mpeg", "wave", "ogg", "x-audio"))
AUDIO_TYPES = [FLAC, MP3, WAV, OGG, X_AUDIO]
