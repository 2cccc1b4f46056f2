"""Lowercase file suffixes, by type of content."""

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif", ".webp", ".bmp"}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".avi", ".flv", ".mpg", ".mpeg"),
    *(".wmv", ".mxf", ".h264", ".264", ".h265", ".265", ".hevc"),
}
RAW_PHOTO_SUFFIXES = {".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2", ".gpr", ".iiq"}
PROXY_SUFFIXES = {".lrf", ".lrv"}
THUMBNAIL_SUFFIXES = {".thm", ".scr"}
# Binary files of these types are not reported, unless their content turns out to be a photo or a video.
NON_MEDIA_SUFFIXES = {
    *(".srt", ".ass", ".csv", ".tsv", ".txt", ".log", ".tlog", ".rlog", ".ulg", ".klv", ".bin", ".dat", ".pb"),
    *(".mrk", ".nav", ".obs", ".rtk", ".ubx", ".gis", ".kmz", ".mbtiles", ".pmtiles", ".gpkg", ".shp", ".shx", ".dbf"),
    *(".db", ".db-wal", ".db-shm", ".sqlite", ".sqlite-wal", ".sqlite-shm", ".ini", ".xml", ".plist", ".ico"),
    *(".bdm", ".cpi", ".mpl", ".bnp", ".inp", ".int", ".ind", ".ctg", ".tid", ".tdt", ".idx", ".sav"),
    *(".wav", ".mp3", ".m4a", ".aac", ".flac", ".pdf", ".doc", ".docx", ".xls", ".xlsx", ".odt", ".ods"),
    *(".exe", ".dll", ".lnk", ".onnx", ".npz", ".npy", ".ds_store"),
}
