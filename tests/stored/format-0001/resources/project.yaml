judge: chat
