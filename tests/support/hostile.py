"""Text that tries to be more than text, on a page, a terminal, a shell or a spreadsheet."""

MARKUP = [
    "<script>window.hacked = 1</script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</title></foreignObject></svg><svg onload=window.hacked=1>",
    "' autofocus onfocus='window.hacked=1' x='",
    "<style>body { display: none }</style><meta http-equiv=refresh content=0;url=/gone>",
    "{{ 7 * 7 }} {% raw %} &lt;b&gt; [link](javascript:window.hacked=1)",
]
ESCAPES = "[bold red]Loud[/] \x1b]0;owned\x07 \x1b[2J \u202egnp.exe"
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1", "  =1+1", '"=1+1', "＝1+1", "fine;=1+1"]
