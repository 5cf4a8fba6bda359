"""The seats that hold rows: their status, restarting the dead, handing a row on, and the commit guard."""
