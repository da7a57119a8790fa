# ruff: noqa: RUF001
import json
import time

import pytest

from worker.checks.grounding import Evidence, Place


@pytest.mark.parametrize(
    ("given", "present", "absent"),
    [
        ("pay 1,200.50 now", [1200.5], [1, 200, 1200, 50]),
        ("1.200,50 €", [1200.5], [1.2, 200]),
        ("1,200", [1200, 1.2], [1, 200]),
        ("1'200 or 3\u202f400", [1200, 3400], [12]),
        ("12,34,567", [1234567], [34]),
        ("4kg, x3, $9.90.", [4, 3, 9.9], [90]),
        ("40 of A-1194 and B77", [40, 40.0], [4, 1194, -1194, 77]),
        ("it is -5 outside, -$8", [-5, -8], [5]),
        ("10-20 boxes", [10, 20], [-20]),
        ("on 2027-01-05", [], [2027, 1, 5]),
        ("add .5 litres", [0.5], [5]),
        ("sizes 3,4,5", [3, 4, 5], [345]),
        ("需要12个", [12], [1]),
        ("id 81234567890123457", [81234567890123457], [81234567890123456]),
        ({"a": [2.5, True], "b": "7"}, [2.5, 7], [1, 57]),
        ({"a": 1.234, "b": -7}, [1.234, -7], [1234, 7]),
        # Part of a number or of an id
        ("合計１，２００円", [1200], [1, 200, 1.2]),
        ("买3，4个", [3, 4], [3.4]),
        ("١٬٢٠٠٫٥٠ و٣", [1200.5, 3], [1, 200, 50]),
        ("कुल १,२३,४५६", [123456], [23, 456]),
        ("total 1 200 000,50 kr", [1200000.5], [1, 200, 1200, 0, 50]),
        ("1&nbsp;200 or 3\u2009400 or 5\u200b6", [1200, 3400, 56], [200, 400, 5, 6]),
        ("CHF 1’200.50", [1200.5], [1, 200.5]),
        ("1万2000円, 3.5億, 2千万, 5千克", [12000, 350000000, 20000000, 5], [1, 2000, 3.5, 2]),
        ("1½ cups, 10² m², 2.5e-3", [1.5, 0.0025], [1, 11, 102, 2, 2.5, 3]),
        ("v1.2.3 at 10.0.0.1 on 05.01.2027", [], [1.2, 2.3, 3, 10, 1, 5.01, 2027]),
        ("4f3a9c 12345678Z 1001-A INV–77 R104427", [], [4, 12345678, 1001, 77, -77, 104427]),
        ("2024-001 555-1234 9876-12 at 10:30", [], [2024, 1, 555, 1234, 9876, 10, 30]),
        ("A-1192,4,9.90\nbolts,6,7\n8,2027-01-05", [4, 9.9, 6, 7, 8], [1192, 90, 2027]),
        ("on 2027-01-05 300 came, at 10:30 250", [300, 250], [5300, 30250]),
        ("B1,200.50 or Zk3,400", [3400], [200.5, 400]),
        ("srv01-prod 1001-abc, a 30-day 1000-piece deal", [30, 1000], [1, 1001]),
        ("4 1/2 in, $2M, 1.5 million", [4.5, 2000000, 1500000], [4, 1]),
        # Signs
        ("Net: - EUR 5 and then 6 EUR− or 7.00–", [-5, -6, -7], [5, 6, 7]),
        ("EUR-1,200.50 ב-250", [-1200.5, 250], [1200.5, 200.5, -250]),
        ("250.00-\n30.00-", [-250, -30], [250, 30]),
        ("a –5, b −6, c ‐7, d －8, e ‑9, 温度-3度", [-5, -6, -7, -8, -9, -3], [5, 6, 7, 8, 9, 3]),
        ("$-5, -EUR 6, -RM7, -R$ 8, € -9", [-5, -6, -7, -8, -9], [5, 6, 7, 8, 9]),
        ("Balance: - 250, change − 3", [-250, -3], [250, 3]),
        ("Bolts - 250, nuts—3, pins--4, +/-5", [250, 3, 4, 5], [-250, -3, -4, -5]),
        ("Refund 1.200,50- EUR, fee 30-", [-1200.5, -30], [1200.5, 30]),
        ("Rs.250/- or 30,- or 10- and 20-year", [250, 30, 10, 20], [-250, -30, -10, 0.25]),
        ("Net: (1,200.50) and $(30.00)", [-1200.5, -30], [1200.5, 30]),
        ("the fee ($25) and 40.00 CR", [25, -25, 40, -40], []),
        ("note (3) of (2024), call (555) 123-4567", [3, 2024], [-3, -2024, -555]),
        ("損失 ▲500 と △1,200円", [-500, -1200], [500, 1200]),
        ("- 5 bolts\n– 6 nuts", [5, 6], [-5, -6]),
        ("Send\n-5 bolts\n-6 nuts", [5, 6], []),
        ("-5 outside", [-5], [5]),
        ("-50.00 refund\n-20 EUR\n-3", [-50, -20, -3], [50, 20, 3]),
        ("Qty:- 4\nTotal:- Rs. 500", [4, 500], [-4, -500]),
        # Usual amounts
        ("1500р., 50000đ, 1234А", [1500, 50000], [1234]),
        ("$1.5m, USD 3B, 2.5 Million, 7 lakhs", [1500000, 3 * 10**9, 2500000, 700000], []),
        ("4m of cable to flat 5B in 6 ms", [4, 6], [4 * 10**6, 5 * 10**9, 6 * 10**6]),
        ("Total RM250, Rp15.000, SEK99, Ksh70, R85", [250, 15000, 99, 70, 85], []),
        ("N5,000 R1 200.50 S/.35 US$7 1500zł 2500PLN", [5000, 1200.5, 35, 7, 1500, 2500], [0.35]),
        ("$10-$20, 30%-40%, 5–6, 7kg-8kg", [10, 20, 30, 40, 5, 6, 7, 8], [-20, -40, -6, -8]),
        ("1 200-1 500 €", [1200, 1500], [200, 500]),
        ("30x40x50cm 12m2 No.7 2x 16GB 4/5", [30, 40, 50, 12, 7, 2, 16, 4], []),
    ],
)
def test_a_number_must_be_a_reading_of_a_whole_token(given, present, absent):
    evidence = Evidence(given)
    assert [number for number in present + absent if evidence.has_number(number)] == present


@pytest.mark.parametrize(
    ("given", "text", "found"),
    [
        ("From ANA\n  Silva", "Ana Silva", True),
        ("Cafe\u0301 Straße", "café STRASSE", True),
        ("Ana Silva", "Ana Costa", False),
        ({"mail": {"body": 'a "b"'}}, 'A "B"', True),
        (["Ana", "Silva"], "Ana Silva", False),
        (["Ana", "Silva"], "Ana\0Silva", False),
    ],
)
def test_text_is_found_ignoring_case_and_spacing_within_one_field(given, text, found):
    assert Evidence(given).has_text(text) is found


@pytest.mark.parametrize(
    ("given", "present", "absent"),
    [
        # Part of a word or id
        ("Order R104427 is late", ["R104427", "is late"], ["R10442", "104427", "rder", "is lat"]),
        ("INV-1001-A, AB/12/3", ["inv-1001-a"], ["INV-1001", "1001", "INV", "-A", "AB/12"]),
        ("ORD_55_X R1044\u200b27", ["R104427"], ["ORD_55", "R1044"]),
        ("Ana.Silva@acme.co.uk.", ["acme.co.uk"], ["Silva@acme.co.uk", "Ana.Silva@acme.co"]),
        ("O'Dowd can't, Ana's l'hôtel", ["Ana", "hôtel"], ["Dowd", "O", "can"]),
        ("non-refundable London-based Jean-Luc", ["London"], ["refundable", "based", "Jean"]),
        ("Иванова, محمد, किताब, Zoe\u0308", ["иванова", "Zoë"], ["Иванов", "حمد", "कि", "Zoe"]),
        ("pay 1,200.50 or 3 400", ["1,200.50", "3400"], ["200.50", "1,200", "400", "pay 1"]),
        ("is -5 or -$8\n- 7", ["-5", "−$8", "$", "7", "- 7"], ["5", "$8", "8", "-7"]),
        ("4kg RM250 x3, 221B 10²", ["4", "kg", "4 kg", "RM", "250", "3"], ["221", "102"]),
        ("R104427,12,Ana /orders/A77?id=B8", ["R104427", "12", "Ana", "A77", "B8"], []),
        ("2027-01-05T09:30:00 10:00-11:30", ["2027-01-05", "10:00", "11:30"], ["2027-01", "30"]),
        ("Thanks.Ana, Acme™ _Bob_ Berlin–Paris", ["Ana", "Acme", "Bob", "Paris"], []),
        ("INV-1001.pdf on srv01-prod", ["INV-1001", "INV-1001.pdf"], ["srv01", "prod"]),
        # Nothing at all
        ("a - b... \u200b, 5 €", ["€"], ["", " ", "\n", "-", "...", ",", "\u200b", "&nbsp;"]),
        # Honest quotations
        ("Niamh O’Dowd said “no” — twice…", ["Niamh O'Dowd", '"no" -- twice...'], []),
        ("the ﬁnal Ａ‑１２", ["final A-12"], ["A12"]),
        ("Rech\xadnung \u200eAna\u2060 Lie\xad\nferung", ["Rechnung Ana Lieferung"], ["Rech"]),
        ("inter-\r\n national Smith-\nJones", ["international Smith-Jones"], ["inter", "Jones"]),
        ("INV-\n1001 re-sign", ["INV-1001"], ["1001", "INV1001", "resign"]),
        ("AT&amp;T Zo&euml; O&#39;Dowd", ["AT&T", "AT&amp;T", "Zoë O’Dowd"], ["amp", "39", "Zo"]),
        ("İSTANBUL'da ISPARTA ΟΔΟΣ ΑΘΗΝΑΣ", ["İstanbul", "ısparta", "οδός Αθηνάς"], []),
        ("DE89 3704 0044, Müller", ["DE8937040044"], ["Muller"]),
        ("علي كريمي, Ştefan", ["علی کریمی", "Ștefan"], ["Stefan"]),
        # Scripts without spaces
        ("请寄到北京市订单R104427已发", ["北京", "R104427"], ["R10442"]),
        ("東京タワーのｶﾞｲﾄﾞ", ["タワー", "ガイド"], ["カ", "イト"]),
        ("ส่งไปกรุงเทพวันนี้ 서울에서", ["กรุงเทพ", "서울"], ["서우"]),
        ("بالقاهرة", ["القاهرة"], []),
    ],
)
def test_text_must_be_whole_words_however_they_are_typeset(given, present, absent):
    evidence = Evidence(given)
    assert [text for text in present + absent if evidence.has_text(text)] == present


@pytest.mark.parametrize(
    ("value", "written"),
    [("Zoë O'Dowd", "Zo&euml; O’Do\xadwd"), (-1200, "−１，２００"), ("strasse", "Straße")],
)
def test_a_place_counts_characters_of_the_field_as_it_was_given(value, written):
    text = "\ufeffﬁrst &amp; Straße\r\nZo&euml; O’Do\xadwd\u200b: −１，２００"
    start = text.index(written)
    place = Evidence({"to": 1, "mail": [text]}).find(value)
    assert place == Place("input", "/mail/0", start, start + len(written), written)


@pytest.mark.parametrize(
    ("uses", "present", "absent"),
    [
        ([({"q": "Ana"}, {"name": "Ana Silva", "due": 1.25})], ["Ana Silva", 1.25], ["name", 125]),
        ([({}, {"INV-1": 'a\n"Zoë"'})], ["INV-1", 'a "Zoë"'], ["n"]),
        ([({}, json.dumps({"by": "Zoë", "n": [1, 200]}))], ["Zoë", 200], ["by", 1200]),
        ([({}, "[1] Zoë")], ["Zoë"], []),
        ([({"id": "inv1001"}, "No INV-1001, number 1001")], [], ["INV-1001", 1001]),
        ([({"a": "Ana", "b": "Costa"}, "Ana Costa")], [], ["Ana Costa"]),
        ([({"n": 1200}, ["1,200.00", -1200])], [], [1200, -1200, "1,200.00"]),
        ([({"save": "X-9"}, "ok"), ({}, ["X-9"])], [], ["X-9"]),
        ([({}, ["X-9"]), ({"id": "X-9"}, {"id": "X-9"})], ["X-9"], []),
    ],
)
def test_what_a_tool_returned_counts_unless_the_model_had_passed_it(uses, present, absent):
    evidence = Evidence("hi", [(json.dumps(given), json.dumps(output)) for given, output in uses])
    assert [value for value in present + absent if evidence.find(value)] == present


@pytest.mark.parametrize("cut", ['"see R1044', "1044", '"R1044'])
def test_an_output_that_was_cut_off_counts_up_to_its_last_whole_word(cut):
    output = f'{{"a":"one\\ntwo","b":7,"c":{cut}… (cut off here; ask for less)'
    evidence = Evidence("hi", [("{}", output)])
    values = ["one two", 7, "R1044", 1044, "ask for less", "b"]
    assert [value for value in values if evidence.find(value)] == ["one two", 7]


@pytest.mark.parametrize(
    "unit", ["1", "1,", "1.", "1-", "111 ", "a", "a-", "a.", "1a.", "-", " ", "_", "\u0301", "-1a "]
)
def test_a_long_monotonous_text_is_no_slower_than_its_length(unit):
    def seconds(times):
        began = time.thread_time()
        evidence = Evidence(f"{unit * times}x1y")
        for value in (5, f"-{unit * 50}", f"{unit * 50}z"):
            evidence.find(value)
        return time.thread_time() - began

    assert seconds(10_000) < 30 * seconds(1_000) + 0.05
