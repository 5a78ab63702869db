"""What the processes of one attempt agree on: where they meet, and which checkpoint counts."""
