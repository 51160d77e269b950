-- A history of format 1. Every later version must open it.
PRAGMA application_id = 1953459044;
PRAGMA user_version = 1;
CREATE TABLE results (id INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE, detail INTEGER NOT NULL, created INTEGER, kind TEXT NOT NULL, model TEXT NOT NULL, engine TEXT NOT NULL, device TEXT NOT NULL, mode TEXT NOT NULL, failed INTEGER NOT NULL);
CREATE TABLE records (id INTEGER PRIMARY KEY REFERENCES results ON DELETE CASCADE, json TEXT NOT NULL);
INSERT INTO results VALUES (7, '00112233445566778899aabbccddeeff', 2, 1798207200, 'bench', 'tiny.gguf ', 'llama 0123456789abcdef ', ' CPU Test CPU', 'warm', 0);
INSERT INTO records VALUES (7, '{"kind":"bench","tokdyno":"0.1.0","machine":{"cpu":{"model":"Test CPU"}},"engine":{"name":"llama","kind":"llama.cpp","version":"0.4.0","build":"0123456789abcdef"},"uid":"00112233445566778899aabbccddeeff","created_at":"2026-12-25T14:00:00Z","model":{"name":"tiny.gguf"},"settings":{"n_prompt":0,"n_gen":8,"n_depth":0,"mode":"warm"},"devices_used":["CPU"],"prefill_tok_s":null,"decode_tok_s":{"value":100.0,"low":null,"high":null,"samples":[99.5,100.5]},"warnings":[],"error":null}');
