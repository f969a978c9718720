"""An icon for each node type, as an SVG path on a 16 by 16 grid."""

_DEFAULT = "M3 3h10v10H3z"
_ICONS = {
    "upload": "M8 11V2M4.5 5.5 8 2l3.5 3.5M2 11v3h12v-3",
    "download": "M8 2v9M4.5 7.5 8 11l3.5-3.5M2 11v3h12v-3",
    "extract": "M3 1.5h7l3 3v10H3zM5.5 8h5M5.5 11h5",
    "loop": "M13.5 8a5.5 5.5 0 1 1-2-4.2M12 1v3.2H8.8",
    "repeat": "M2 7V4.5h11M11 2l2.5 2.5L11 7M14 9v2.5H3M5 9l-2.5 2.5L5 14",
    "transform": "M2 14l8-8M12 1v3M10.5 2.5h3M13 8v2M12 9h2M6 2v2M5 3h2",
    "validation": "M8 1.5l5.5 2V8c0 3-2.5 5.5-5.5 6.5C5 13.5 2.5 11 2.5 8V3.5zM5.5 8l2 2 3-4",
    "store": "M3 4c0-2.7 10-2.7 10 0S3 6.7 3 4v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
    "variable": "M4 2C1.5 5 1.5 11 4 14M12 2c2.5 3 2.5 9 0 12M6 5.5l4 5M10 5.5l-4 5",
    "filter": "M2 3h12L9.5 8.5V14l-3-2V8.5z",
    "classify": "M2 2h6l6 6-6 6-6-6zM5 5h.5",
    "merge": "M3 2c0 5 5 3 5 8v4M13 2c0 5-5 3-5 8M5.5 11.5 8 14l2.5-2.5",
    "split": "M8 2v4c0 5-5 3-5 8M8 6c0 5 5 3 5 8",
    "reconcile": "M8 2v12M5 14h6M3.5 4h9M1.5 9l2-5 2 5zM10.5 9l2-5 2 5z",
    "review": "M1 8c3.5-6 10.5-6 14 0-3.5 6-10.5 6-14 0M6.5 8a1.5 1.5 0 1 0 0-.01",
    "http": "M2 8a6 6 0 1 0 0-.01M2 8h12M8 2c-3.5 3-3.5 9 0 12 3.5-3 3.5-9 0-12",
    "callback": "M14 2 2 7l5 2 2 5zM14 2 7 9",
    "email": "M2 3.5h12v9H2zM2 4l6 5 6-5",
    "forward": "M2 13c0-5 4-7 11-7M10 2.5 13.5 6 10 9.5",
    "delay": "M2 8a6 6 0 1 0 0-.01M8 4.5V8l2.5 1.5",
    "catch": "M8 2l6.5 12h-13zM8 6.5V10M8 11.8v.2",
}


def icon(type_name: str) -> str:
    return _ICONS.get(type_name, _DEFAULT)
