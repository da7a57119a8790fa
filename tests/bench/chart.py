"""The README's chart, as an SVG that reads on a light or a dark page."""

from html import escape

_LEFT, _WIDEST, _ROW = 200, 440, 34


def draw(microseconds, ours):
    """Bars of CPU per request, by stack."""
    height = 52 + _ROW * len(microseconds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {height}" width="740" '
        'font-family="sans-serif" font-size="14" fill="#1f2328">',
        f'<rect width="740" height="{height}" rx="6" fill="#ffffff"/>',
        '<text x="16" y="26" font-weight="bold">CPU per request (shorter is better)</text>',
    ]
    for row, (stack, value) in enumerate(sorted(microseconds.items(), key=lambda item: item[1])):
        top, width = 42 + _ROW * row, _WIDEST * value / max(microseconds.values())
        colour, weight = ("#0969da", "bold") if stack == ours else ("#afb8c1", "normal")
        parts += [
            f'<g font-weight="{weight}"><text x="16" y="{top + 17}">{escape(stack)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{width:.1f}" height="24" fill="{colour}"/>',
            f'<text x="{_LEFT + width + 8:.1f}" y="{top + 17}">{value:,.0f} µs</text></g>',
        ]
    return "\n".join([*parts, "</svg>\n"])
