"""Letters that may touch a number without making it part of an id, as patterns."""

_ISO_4217 = """
AED AFN AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD
CAD CDF CHF CLP CNY COP CRC CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD
GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD
KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN
NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP
SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TRY TTD TWD TZS UAH UGX USD UYU UZS VED VES VND
VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG
"""
_LOCAL = """
NTD NIS Kz Ar Lm MT DA DT Br Kshs Tsh TSh Ush USh Sh Shs Tk Php Dh Dhs DH Rf Nu Bs Gs Fr
SFr Sfr Ft TL KD BD QR CFA FCFA Nkr Dkr Skr BTC ETH USDT zł Kč lei din
\u043b\u0432 \u0433\u0440\u043d \u0440\u0443\u0431
"""
_ANY_CASE = "usd eur gbp chf jpy cad aud inr rs kr rm rp rmb ksh sek nok dkk pln czk"
_UNITS = """
mg g kg kgs t lb lbs oz ml cl dl l ltr gal mm cm m km in ft yd mi sqm sqft m2 m3 cm2 cm3 km2 mm2
ms s sec min mins h hr hrs am pm kb mb gb tb mbps hz khz mhz ghz v kv w kw kwh mw mah rpm psi
pc pcs pk ea stk x p k bn \u043a\u0433 \u0448\u0442
"""


def _any_of(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


CURRENCY = rf"(?:{_any_of(_ISO_4217 + _LOCAL)}|(?i:{_any_of(_ANY_CASE)}))"
PREFIX = (
    rf"(?:{CURRENCY}(?!0\d)|(?i:x|qty|no|nr)|[Nn]\xba"
    # These also begin ids and names, so what follows has to look like money.
    r"|(?:[RNKPQLE]|ALL|CUP|TOP)(?=\d{1,3}[,. ]\d{3}(?!\d)|\d++[.,]\d\d(?!\d))"
    r"|\p{Lu}\p{Ll}{1,2}(?=\d{1,3}[,.]\d{3}(?!\d))"
    r"|R(?=[1-9]\d{0,2}(?!\d)))"
)
UNIT = rf"(?:{CURRENCY}|(?i:{_any_of(_UNITS)}))"
