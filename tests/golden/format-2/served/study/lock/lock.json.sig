0D a¬°eòf%Kü«ìI
:¦^*AjˆÖª–Ž	› s®²YÐrZgÈ’•Ffül„ÔbÚE‹)[+K)Væy