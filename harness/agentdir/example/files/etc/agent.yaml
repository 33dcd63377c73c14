name: librarian
# PROVIDER/NAME. The key, if one is needed, comes from <PROVIDER>_API_KEY.
model: ollama/qwen3

context:
  - {name: ROLE, file: /etc/context/ROLE.md, description: Who the agent is}

tools:
  - name: find_book
    description: Searches the catalogue. Its one argument is a word of a title, an author or a subject.
    binary: usr/bin/find_book

capabilities: [note_save, note_list, note_show]

configs:
  max-iterations: 8
