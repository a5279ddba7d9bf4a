image: {resize: 128, crop: 112}
