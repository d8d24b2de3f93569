"""Text that breaks a page if it is read as markup, or if it is given no room to wrap."""

MARKUP = "\"'></textarea></pre><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
UNBROKEN = "W" * 400
REVERSED = "invoice\u202efdp.exe"
MIXED = "注文 طلب 🧾 Zoë"
